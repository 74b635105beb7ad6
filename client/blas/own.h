// The program's own BLAS and LAPACK.
#pragma once

namespace hetd::blas {

// The routine that this library's hides. Ends the program, with a message, if there is none.
void* OwnRoutine(const char* name);

// Whether its integers have 64 bits, under the names of those that have 32.
bool HasWideIntegers();

}  // namespace hetd::blas
