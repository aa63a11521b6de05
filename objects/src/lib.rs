//! ELF files: what to load, and the function and source line at each address.
