hetd_library(hetd_disk_cache SOURCES disk_cache.cc PUBLIC hetd_base PRIVATE OpenSSL::Crypto)
