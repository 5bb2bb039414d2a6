"""What this site is like: learning its profile, and finding what departs from it.

`facts` reads facts off slices, and `learning` gathers them into a profile. `roles` draws
conclusions from a profile, by which `departures` weighs what is new. `suspicion` adds those
weights up for each host, and `silence` watches for what stops. `watch` drives them all.
"""
