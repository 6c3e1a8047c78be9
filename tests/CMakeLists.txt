troupe_add_folders()
