add_module(graph omnigraph_query omnigraph_log)
