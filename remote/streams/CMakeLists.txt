# References to streams are a target of their own, so that remoting alone needs no streams.
troupe_add_module(remote_streams PUBLIC troupe::streams troupe::proto)
