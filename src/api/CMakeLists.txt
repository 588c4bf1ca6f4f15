add_module(api omnigraph_graph archive::yaml-cpp)
