# ruff: noqa: F401 - the statements use these
import cupy as cp
import cupyx
from cupyx.scipy import linalg, ndimage, signal, sparse
from cupyx.scipy.sparse.linalg import bicgstab, cg, cgs, gmres

v = cp.ones(8)
mat = cp.eye(8)
image = cp.eye(8, dtype=bool)
square = cp.ones((3, 3), dtype=bool)
labels = cp.eye(8, dtype=cp.int32)
poly = cp.array([1.0, 2.0])
pinned = cupyx.empty_pinned(8)
csr = sparse.identity(8, format="csr")
