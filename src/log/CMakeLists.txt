add_module(log omnigraph_storage archive::lz4)
