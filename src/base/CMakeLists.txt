add_module(base Boost::headers Threads::Threads archive::crypto fmt::fmt archive::utf8proc
           archive::xxhash archive::z archive::zstd simdjson::simdjson)
