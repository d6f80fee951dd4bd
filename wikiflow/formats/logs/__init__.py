"""Access logs: web servers', load balancers' and CDNs'."""
