"""Which library gets the calls that the drop-in library keeps local, and what its names mean."""

import subprocess
from pathlib import Path

from drop_in import DropInTest

# A made-up library, whose ?potrf leaves its mark in the matrix and a whole integer in info.
LAPACK = """
void ilaver_(INT* major, INT* minor, INT* patch) { *major = *minor = *patch = 3; }
void NAME(const char* uplo, INT* n, double* a, INT* lda, INT* info) { *a = MARK, *info = 0; }
"""

# It returns the factor of a 1 x 1 matrix of 81, or 0 if info is not set whole and no further.
CALLER = """
void NAME(const char* uplo, INT* n, double* a, INT* lda, INT* info);
int ENTRY(void) {
  double a = 81;
  INT one[] = {1, -1}, info[] = {-1, -1};
  NAME("L", one, &a, one, info);
  return info[0] == 0 && info[1] == -1 ? a : 0;
}
"""

LOCAL = {"HETD_BLAS_MIN_SIZE": "100"}
# Calls that are not counted take a shorter way.
UNCOUNTED = {**LOCAL, "HETD_BLAS_REPORT": ""}


class BindingTest(DropInTest):
    def build(self, name, source, *needed, **macros):
        macros = {"INT": "int", "NAME": "dpotrf_", "ENTRY": "call", **macros}
        flags = [f"-D{macro}={value}" for macro, value in macros.items()]
        flags += ["-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.", *(f"-l{one}" for one in needed)]
        command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", f"lib{name}.so", *flags]
        subprocess.run(command, input=source, text=True, check=True)

    def pair(self, mark, **macros):
        self.build(f"lapack_{mark}", LAPACK, MARK=mark, **macros)
        self.build(f"caller_{mark}", CALLER, f"lapack_{mark}", **macros)

    def run_script(self, script, **variables):
        """Without NumPy, whose library would be one more."""
        text = "from ctypes import *\nload = lambda name, *mode: CDLL(f'./lib{name}.so', *mode)\n"
        Path("script.py").write_text(text + script)
        command = [*self.node.command("exec --"), self.interpreter, "script.py"]
        return subprocess.check_output(command, env=variables, text=True)

    def assert_local_calls_give(self, expected, script):
        self.assertEqual(self.run_script(script, **UNCOUNTED), expected + "\n")
        self.assertEqual(self.run_script(script, **LOCAL, HETD_BLAS_REPORT="r"), expected + "\n")
        self.assertEqual(self.alone(), expected + "\n")

    def test_each_caller_keeps_its_own_library_and_size_of_integer(self):
        self.pair(1)
        self.pair(2, INT="long")
        script = "a, b = load('caller_1'), load('caller_2'); print(*(x.call() for x in [b, a] * 2))"
        self.assert_local_calls_give("2 1 2 1", script)
        self.assertEqual(self.run_script(script, HETD_BLAS_MIN_SIZE="0"), "9 9 9 9\n")

    def test_a_global_library_comes_first_for_callers_that_are_loaded_after_it(self):
        for mark in [1, 2, 3]:
            self.pair(mark)
        script = """early, _, late = load('caller_1'), load('lapack_2', RTLD_GLOBAL), load('caller_3')
print(early.call(), late.call())"""
        self.assert_local_calls_give("1 2", script)

    def test_a_library_uses_the_scope_of_the_module_that_brought_it(self):
        self.pair(1)
        self.pair(2)
        self.build("lapack_3", LAPACK, MARK=3)
        self.build("module", "", "lapack_3", "caller_2")
        self.assert_local_calls_give("3", "load('caller_1'); print(load('module').call())")

    def test_a_caller_may_be_unloaded_and_another_take_its_place(self):
        self.pair(1)
        self.pair(2)
        script = """import _ctypes
kept, seen = [load('lapack_1'), load('lapack_2')], []
for name in ['caller_1', 'caller_2'] * 2:
    caller = load(name)
    seen += [caller.call(), caller.call()]
    _ctypes.dlclose(caller._handle)
    assert name not in open('/proc/self/maps').read()
print(*seen)"""
        self.assert_local_calls_give("1 1 2 2 1 1 2 2", script)

    def test_a_tail_call_from_a_caller_with_no_library_finds_the_usual_integers(self):
        self.pair(1, INT="long")
        self.build("lapack_2", LAPACK, MARK=2)
        forward = """void NAME(void*, void*, void*, void*, void*);
            void forward(void* a, void* b, void* c, void* d, void* e) { NAME(a, b, c, d, e); }"""
        self.build("forward", forward, "lapack_2")
        script = """load('caller_1')
a, one, info = c_double(), c_int(1), c_long()
load('forward').forward(b'L', byref(one), byref(a), byref(one), byref(info))
print(a.value)"""
        self.assert_local_calls_give("2.0", script)

    def test_each_spelling_has_its_own_library_and_size_of_integer(self):
        names = ["dpotrf_", "scipy_dpotrf_", "scipy_dpotrf_64_", "dpotrf_64_", "dpotrf_64"]
        for mark, name in enumerate(names, 1):
            self.pair(mark, NAME=name, INT="long" if "64" in name else "int")
        script = "print(*(load(f'caller_{mark}').call() for mark in range(1, 6)))"
        self.assert_local_calls_give("1 2 3 4 5", script)
        self.assertEqual(self.run_script(script, HETD_BLAS_MIN_SIZE="0"), "9 9 9 9 9\n")

    def test_each_spelling_of_cblas(self):
        parameters = "int, int, int, INT, INT, INT, double, double*, INT, double*, INT, double"
        declaration = f"void NAME({parameters}, double* c, INT)"
        caller = f"""{declaration};
            int call(void) {{
              double a[] = {{2, 3}}, c;
              NAME(101, 111, 112, 1, 1, 2, 1, a, 2, a, 2, 0, &c, 1);
              return c;
            }}"""
        names = ["cblas_dgemm", "scipy_cblas_dgemm", "scipy_cblas_dgemm64_"]
        for mark, name in enumerate([*names, "cblas_dgemm64_", "cblas_dgemm_64"]):
            macros = {"NAME": name, "INT": "long" if "64" in name else "int"}
            self.build(f"blas_{mark}", f"{declaration} {{ *c = {mark}; }}", **macros)
            self.build(f"caller_{mark}", caller, f"blas_{mark}", **macros)
        script = "print(*(load(f'caller_{mark}').call() for mark in range(5)))"
        self.assert_local_calls_give("0 1 2 3 4", script)
        self.assertEqual(self.run_script(script, HETD_BLAS_MIN_SIZE="0"), "13 13 13 13 13\n")
