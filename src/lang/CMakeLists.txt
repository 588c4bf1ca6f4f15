add_module(lang omnigraph_base archive::re2)
