add_module(query omnigraph_table archive::stemmer archive::utf8proc)
