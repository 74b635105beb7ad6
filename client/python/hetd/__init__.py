"""Kernels, task graphs and solvers on a node's CPUs and GPUs, through hetd."""

from hetd import ops
from hetd._buffer import Buffer, Tile
from hetd._errors import ComputeError, Error, InputError, RefusedError
from hetd._fem import ModelWarning, System, assemble, solve_fem
from hetd._graph import Graph, Kernel, Parameter, Task
from hetd._job import Device, Job, Report
from hetd._lattice import FlowWarning, Inlet, Lattice, Outlet, Wall
from hetd._loops import parallel_for, parallel_reduce
from hetd._solvers import ConditionWarning, ConvergenceError, Iterated, bicgstab, cg, solve

__all__ = [
    "Buffer",
    "ComputeError",
    "ConditionWarning",
    "ConvergenceError",
    "Device",
    "Error",
    "FlowWarning",
    "Graph",
    "Inlet",
    "InputError",
    "Iterated",
    "Job",
    "Kernel",
    "Lattice",
    "ModelWarning",
    "Outlet",
    "Parameter",
    "RefusedError",
    "Report",
    "System",
    "Task",
    "Tile",
    "Wall",
    "assemble",
    "bicgstab",
    "cg",
    "ops",
    "parallel_for",
    "parallel_reduce",
    "solve",
    "solve_fem",
]
