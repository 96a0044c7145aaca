add_subdirectory(runtime)
if(CORBEL_BUILD_COMPILER)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
endif()
