add_module(storage omnigraph_base archive::pugixml ${CMAKE_DL_LIBS})
