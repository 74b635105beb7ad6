// Preloaded before MKL, which keeps its best kernels for the processors of which this says yes.
extern "C" int mkl_serv_intel_cpu_true() { return 1; }  // NOLINT(readability-identifier-naming)
