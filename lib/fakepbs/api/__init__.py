"""PBS's hook API: the `pbs` module that hooks import, and a runner that executes them as a server does.

A simulated server uses `contract`, which has the data that the two exchange, and `runner.HookRunner`.
Nothing here imports the simulation.
"""
