add_module(table omnigraph_lang omnigraph_storage archive::lz4 archive::zstd)
