"""The long-time solver, whose cost grows as a power of log t. See docs/dmft-method.md.

In reading order:

- ``basis``: the three sets of interpolation nodes;
- ``mesh``: the moving panels of one step;
- ``frozen``: the fixed panels of the epochs that closed long ago;
- ``clock``: the problem in microscopic units, cut into epochs;
- ``lanes`` and ``lane_functions``: short vectors for compiled code, and functions of them;
- ``lookup``: the compiled search and interpolation;
- ``history``: the accepted steps;
- ``resolution``: how finely a slice must be cut;
- ``quadrature``: where the memory integrals are sampled;
- ``integrals``: the sums over those samples, and their derivatives;
- ``kernels``: the model's part of the integrands;
- ``archive``: the integrals over frozen epochs, and the equations of their nodes;
- ``equations``: the collocation equations of one step;
- ``jacobian``: the linear solve, which sweeps through the stages;
- ``newton``: the first guess and the iteration;
- ``control``: the choice of steps.

Compiled loops take in code from other modules, which numba's cache overlooks. After editing any,
delete this folder's ``__pycache__``.
"""
