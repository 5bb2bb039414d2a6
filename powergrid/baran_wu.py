"""The 33-bus benchmark feeder.

M. E. Baran and F. F. Wu, "Network reconfiguration in distribution systems for loss reduction and
load balancing", IEEE Transactions on Power Delivery 4(2), 1989. Its tie lines stay open.
"""

from powergrid.feeder import Feeder

KV = 12.66

# From bus, to bus, resistance and reactance in ohms, and the load at the far end in kW and kvar.
_SECTIONS = """
    1 2 .0922 .0470 100 60;     2 3 .4930 .2511 90 40;      3 4 .3660 .1864 120 80;
    4 5 .3811 .1941 60 30;      5 6 .8190 .7070 60 20;      6 7 .1872 .6188 200 100;
    7 8 .7114 .2351 200 100;    8 9 1.030 .7400 60 20;      9 10 1.044 .7400 60 20;
    10 11 .1966 .0650 45 30;    11 12 .3744 .1238 60 35;    12 13 1.468 1.155 60 35;
    13 14 .5416 .7129 120 80;   14 15 .5910 .5260 60 10;    15 16 .7463 .5450 60 20;
    16 17 1.289 1.721 60 20;    17 18 .7320 .5740 90 40;    2 19 .1640 .1565 90 40;
    19 20 1.5042 1.3554 90 40;  20 21 .4095 .4784 90 40;    21 22 .7089 .9373 90 40;
    3 23 .4512 .3083 90 50;     23 24 .8980 .7091 420 200;  24 25 .8960 .7011 420 200;
    6 26 .2030 .1034 60 25;     26 27 .2842 .1447 60 25;    27 28 1.059 .9337 60 20;
    28 29 .8042 .7006 120 70;   29 30 .5075 .2585 200 600;  30 31 .9744 .9630 150 70;
    31 32 .3105 .3619 210 100;  32 33 .3410 .5302 60 40
"""


def add_baran_wu(feeder: Feeder, head: str) -> dict[int, str]:
    """Add buses `bus-2` to `bus-33` below a 12.66 kV bus, and return each one's load by number."""
    loads = {}
    for section in _SECTIONS.split(";"):
        near, far, r_ohm, x_ohm, kw, kvar = map(float, section.split())
        upstream = head if near == 1 else f"bus-{near:.0f}"
        bus = feeder.line(upstream, f"bus-{far:.0f}", r_ohm=r_ohm, x_ohm=x_ohm, rated_kw=4000)
        loads[int(far)] = feeder.appliance(bus, "industry" if kw >= 200 else "home", kw, kvar)
    return loads
