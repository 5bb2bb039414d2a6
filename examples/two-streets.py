"""A Mininet-WiFi script: a meter-reading van drives from one access point to the next."""

from mn_wifi.cli import CLI
from mn_wifi.net import Mininet_wifi

net = Mininet_wifi(fading_cof=2)
net.addAccessPoint("ap1", channel="1", position="0,0,0")
net.addAccessPoint("ap2", channel="6", position="120,0,0")
for number in range(1, 7):
    net.addStation(f"sta{number}", position=f"{20 * number - 10},15,0")
net.addStation("pole", position="10,-20,0", role="sensor")
van = net.addStation("van", role="laptop")
net.setPropagationModel(model="logDistance", exp=3.5)
net.configureNodes()

net.startMobility(time=0)
net.mobility(van, "start", time=20, position="0,5,0")
net.mobility(van, "stop", time=80, position="120,5,0")
net.stopMobility(time=81)
net.build()
CLI(net)
net.stop()
