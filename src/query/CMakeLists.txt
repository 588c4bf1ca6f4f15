add_module(query omnigraph_table archive::stemmer)
