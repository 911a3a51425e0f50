"""What every adapter does, whatever its framework. Nothing here imports one.

An adapter says which event of its framework is which step. Each step that may wait
is a coroutine, which synchronous code runs with `asking.blocking`.
"""
