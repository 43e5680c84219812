"""PBS's values, a request's size, recurrence and prices: the rules that the hooks and the collector share.

It is copied into the server beside `hook`. So it is Python 3.6, uses only the standard library, reads no
file and never imports `typing` at run time.
"""
