# Makes cyact a package to Cython. The modules to cimport are cyact.scalar and cyact.kernels.
