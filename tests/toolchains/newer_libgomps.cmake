# run_on_newer_libgomps(NAME [VARIABLE=VALUE...] COMMAND...) adds the tests libgomp14.NAME and
# libgomp16.NAME. Call it from any folder that is added before this one. Each argument that is a
# program of this build, or the examples' folder, is replaced by a copy that loads that libgomp, so
# a script must be given its programs as arguments. Status 77 skips the test.
function(run_on_newer_libgomps name)
    set_property(GLOBAL APPEND PROPERTY DEVMEM_LIBGOMP_RUNS ${name})
    set_property(GLOBAL PROPERTY DEVMEM_LIBGOMP_RUN_${name} ${ARGN})
endfunction()
