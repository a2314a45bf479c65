"""Solvers of the SVDD dual.

With b = y * alpha and sum(b) = 1, minimising b'Kb - sum(b_i K_ii) is maximising b'Db / 2, where
D_ij = K_ii + K_jj - 2 K_ij is the squared distance in feature space. The solvers work on D, which keeps
its precision when a wide RBF kernel puts every K_ij within 1e-5 of 1.

A row's *reach* is sum(b_j D_ij): the gradient, and its squared distance to the centre plus b'Db / 2.
"""
