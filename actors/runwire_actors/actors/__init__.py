"""The pykka actors that own a topic each: a run, a workspace or a status feed."""
