"""The steps of `pulumi up` that write to the cluster directly. They are not resources, so no preview shows
them.
"""
