"""The one engine behind functions, pipelines and streams.

Features describe themselves as a `graph` of kernel calls on a frame `grid`. `schedule` orders the calls into
passes, `machine` lays a pass out in memory for the compiled driver, and a `plan` feeds it audio.
"""
