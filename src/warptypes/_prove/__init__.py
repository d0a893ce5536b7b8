"""Proves that an analyzed program cannot fault. Start reading at `prover.py`.

`execution.py` runs one symbolic thread through the program. Every value becomes a term over the
launch's unknowns, the thread's ids and the iteration number of each open loop, so a second thread
is a substitution. Each possible fault becomes an obligation: a formula that z3 must find
unsatisfiable.

Soundness rests on one argument. Take the shortest run that ends in a fault. Every fact that we
give the solver holds in that run, since no race or bad access came before. So the fault's formula
is satisfiable, and the kernel is not proved. Leaving a fact out is always safe.

One query may cover many accesses, and so name values that come after the fault, when such facts no
longer hold. A fact is therefore stated only of threads that get past its operation in that run,
which `Thread.advance` leaves the solver free to deny.
"""
