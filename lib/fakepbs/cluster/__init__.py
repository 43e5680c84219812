"""The simulated PBS server, scheduler and nodes.

`state.server.Server` holds all the data, and the other modules are functions on it. A request that PBS would
refuse raises `errors.PbsError`. `engine` moves the simulation forward. setup.cfg lists the layers.
"""
