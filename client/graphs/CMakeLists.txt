hetd_installed_library(hetd_graphs AS graphs USES hetd_formats PRIVATE hetd_graph_file)
