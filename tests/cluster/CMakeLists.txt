troupe_add_tests(cluster_test SOURCES cluster_test.cc data_dir_test.cc machine_test.cc
                 LINK troupe::cluster troupe::testkit troupe_sim SANITIZED)
# Apart, because gRPC is not built for the sanitizers.
troupe_add_tests(cluster_grpc_test SOURCES grpc_test.cc LINK troupe::cluster troupe::testkit)
troupe_add_tests(services_test SOURCES merge_test.cc pub_sub_test.cc replicated_test.cc
                 LINK troupe::cluster troupe::proto troupe::testkit SANITIZED)
