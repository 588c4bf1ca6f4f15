add_module(server omnigraph_api)
