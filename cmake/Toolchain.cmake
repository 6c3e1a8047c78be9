# The flags of Troupe's own build.

# Some libraries bring this flag, and a precompiled header must agree with every file on it.
add_compile_options(-pthread)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers
                      $<$<CXX_COMPILER_ID:Clang>:-Wthread-safety>)

  find_program(TROUPE_CCACHE ccache)
  if(TROUPE_CCACHE)
    # Relative paths let every checkout on a machine share one cache. The last two settings are
    # for precompiled headers.
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
        CCACHE_PCH_EXTSUM=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${TROUPE_CCACHE})
    # CMake's default also names the header's text, by a path that ccache leaves absolute.
    set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
  endif()
  find_program(TROUPE_MOLD mold)
  if(TROUPE_MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

if(TROUPE_SANITIZE)
  add_compile_options(-fsanitize=${TROUPE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TROUPE_SANITIZE})
endif()
