add_module(query omnigraph_table archive::stemmer archive::utf8proc)

# At -O2, GCC vectorises only loops whose length it knows, and batches have any length.
target_compile_options(omnigraph_query PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
