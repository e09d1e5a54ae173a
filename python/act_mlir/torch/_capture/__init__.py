"""Finds what act can compute in a graph of Dynamo's, and calls programs for it.

Importing this takes seconds, as importing Dynamo does.
"""
