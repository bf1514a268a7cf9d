"""The change log: what has happened in each space, in order, for consumers to read at their own pace.

A rule adds its entries to its decision, and `log_writer` stores them in the same commit. Nothing in this
folder is on a turn's way. `consumer` has what a node knows of one consumer, `registry` loads that, `reading`
answers readers from the store, and `expiry` erases what is older than `log_days`.
"""
