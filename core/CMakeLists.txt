troupe_add_module(core
  PUBLIC absl::status absl::statusor absl::strings absl::any_invocable Threads::Threads
  PRIVATE absl::cleanup absl::cord absl::flat_hash_map absl::flat_hash_set absl::time)

target_include_directories(troupe_core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

# The path of a message crosses these files. Compiled as one, they inline each other and lie side by side.
set_target_properties(troupe_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(src/cell_mail.cc src/cell_turn.cc src/completion.cc src/router.cc src/send.cc
                            src/worker.cc PROPERTIES UNITY_GROUP message_path)
# Otherwise their speed shifts by several percent with whatever is linked before them.
if(NOT TROUPE_SANITIZE)
  target_compile_options(troupe_core PRIVATE "SHELL:$<$<CXX_COMPILER_ID:Clang>:-mllvm -align-all-functions=6>")
endif()
