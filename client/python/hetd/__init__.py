"""Kernels, task graphs and solvers on a node's CPUs and GPUs, through hetd."""

from typing import TYPE_CHECKING

from hetd import linalg, ops
from hetd._buffer import Buffer, Tile
from hetd._errors import ComputeError, Error, InputError, RefusedError
from hetd._fem import ModelWarning, System, assemble, solve_fem
from hetd._fem_elasticity import ElasticSolution, solve_elasticity
from hetd._fem_files import FemProbe, FemResult, run_fem
from hetd._fem_heat import Film, HeatSolution, TimeStepper, solve_heat
from hetd._files import Group, Mesh, MeshPart, read_matrix, read_mesh, read_stl, write_matrix
from hetd._flows import (
    FlowCase,
    FlowProbe,
    FlowResult,
    FlowSettings,
    Opening,
    Voxelised,
    run_flow,
    voxelise,
)
from hetd._graph import Graph, Kernel, Parameter, Task
from hetd._graph_files import GraphResult, run_graph_file, run_kernel_file
from hetd._job import Device, Job, Report
from hetd._journal import Journal
from hetd._lattice import FlowWarning, Inlet, Lattice, Outlet, SlipWall, Wall
from hetd._loops import parallel_for, parallel_reduce
from hetd._node import (
    Diagnosis,
    Inventory,
    JobStatus,
    Name,
    NodeStatus,
    Prediction,
    Tuning,
    cancel,
    devices,
    doctor,
    drain,
    forget,
    jobs,
    names,
    resume,
    simulate,
    status,
    tune,
)
from hetd._results import Result
from hetd._solvers import (
    ConditionWarning,
    ConvergenceError,
    Iterated,
    bicgstab,
    cg,
    gmres,
    rigid_body_modes,
    solve,
)
from hetd._spectrum_files import Spectrum, eig_file, svd_file
from hetd._store import Store, StoredJob
from hetd._systems import Factored, Solution, factor_file, solve_files

if TYPE_CHECKING:
    from hetd._sparse_solver import SparseSolver

__all__ = [
    "Buffer",
    "ComputeError",
    "ConditionWarning",
    "ConvergenceError",
    "Device",
    "Diagnosis",
    "ElasticSolution",
    "Error",
    "Factored",
    "FemProbe",
    "FemResult",
    "Film",
    "FlowCase",
    "FlowProbe",
    "FlowResult",
    "FlowSettings",
    "FlowWarning",
    "Graph",
    "GraphResult",
    "Group",
    "HeatSolution",
    "Inlet",
    "InputError",
    "Inventory",
    "Iterated",
    "Job",
    "JobStatus",
    "Journal",
    "Kernel",
    "Lattice",
    "Mesh",
    "MeshPart",
    "ModelWarning",
    "Name",
    "NodeStatus",
    "Opening",
    "Outlet",
    "Parameter",
    "Prediction",
    "RefusedError",
    "Report",
    "Result",
    "SlipWall",
    "Solution",
    "SparseSolver",
    "Spectrum",
    "Store",
    "StoredJob",
    "System",
    "Task",
    "Tile",
    "TimeStepper",
    "Tuning",
    "Voxelised",
    "Wall",
    "assemble",
    "bicgstab",
    "cancel",
    "cg",
    "devices",
    "doctor",
    "drain",
    "eig_file",
    "factor_file",
    "forget",
    "gmres",
    "jobs",
    "linalg",
    "names",
    "ops",
    "parallel_for",
    "parallel_reduce",
    "read_matrix",
    "read_mesh",
    "read_stl",
    "resume",
    "rigid_body_modes",
    "run_fem",
    "run_flow",
    "run_graph_file",
    "run_kernel_file",
    "simulate",
    "solve",
    "solve_elasticity",
    "solve_fem",
    "solve_files",
    "solve_heat",
    "status",
    "svd_file",
    "tune",
    "voxelise",
    "write_matrix",
]


if not TYPE_CHECKING:  # A checker would take any name for one of the package's.

    def __getattr__(name: str) -> type:
        """SparseSolver derives from a class of SciPy's, which is slow to import."""
        if name != "SparseSolver":
            raise AttributeError(f"module 'hetd' has no attribute {name!r}")
        from hetd._sparse_solver import SparseSolver

        return SparseSolver
