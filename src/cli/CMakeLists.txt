add_module(cli omnigraph_api)
