"""Which frames an attack's range of time labels, and in which role. docs/labels.md gives the rule.

The attacker is known by its MAC address wherever it has one of its own, because that stays the
same when it borrows or forges an IP address. What is ordinary is learnt from the rest of the time.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, Final

import numpy as np
import pandas as pd

from capture.compiled.packet import ACK, IPV4_PREFIX, SYN
from capture.labels import ROLES
from capture.truth.addresses import Hosts
from capture.truth.attacks import Attack
from capture.truth.survey import MARGIN_US, Flags, Survey, among, earliest, joint

_RESPONSE, _RELAYED, _ATTACK = map(ROLES.index, ("response", "relayed", "attack"))
_LONGEST_HOLD_US: Final = 10_000_000
_ESTABLISHED_US: Final = 30_000_000
"""A connection this much older than an attack is not there just because the range is inexact."""
_WORD: Final = 2**64 - 1


class Ranges:
    """What the surveyed captures show of their hosts. Each array has an entry for each frame."""

    def __init__(self, survey: Survey) -> None:
        self._frames = frames = survey.frames
        self._times = np.ascontiguousarray(frames["time_us"])
        self._is_repeat, ordinary = survey.is_repeat, survey.is_ordinary
        source, binding = frames["src"], joint(frames["src"], frames["src_mac"])
        firsts = ~pd.Index(binding).duplicated()
        has_several_macs = among(source, source[firsts][pd.Index(source[firsts]).duplicated()])
        self._has_one_mac = ~has_several_macs
        self._is_resident = self._has_one_mac & among(binding, binding[ordinary])
        """Its source lives at this MAC, or behind it."""
        is_later = firsts & ~ordinary & pd.Index(source).duplicated()
        self._is_borrowed = among(binding, binding[is_later]) & (frames["src_low"] != IPV4_PREFIX)
        """Its source had another MAC first, and this one turned up near an attack."""
        self._is_stranger = ~among(source, source[ordinary]) & ordinary.any()
        talk = joint(binding, frames["dst"])
        self._is_usual = among(talk, talk[ordinary])
        pair = frames["src"] + frames["dst"]
        self._is_usual_pair = among(pair, pair[ordinary])
        connection, lasting = frames["way"] + frames["way_back"], ordinary & frames["is_tcp"]
        connections, times = connection[lasting], self._times[lasting]
        self._first_ordinary_us = earliest(connection, connections, times)
        self._last_ordinary_us = -earliest(connection, connections, -times)
        kinds = frames["is_arp"] + 2 * frames["is_first_hop"]
        distinct = ~pd.Index(joint(binding, kinds)).duplicated()
        self._bindings, self._residents = frames[distinct], self._is_resident[distinct]
        self._own_macs = cache(self._find_macs)

    def roles(self, attack: Attack) -> tuple[Any, Any]:
        """The numbers of the frames that belong to an attack, and their places in `ROLES`."""
        first = np.searchsorted(self._times, attack.start_us, "left")
        near = slice(first, np.searchsorted(self._times, attack.end_us + MARGIN_US, "right"))
        frames = self._frames[near]
        during = frames["time_us"] <= attack.end_us
        if attack.attackers:
            roles = self._by_attacker(attack, near, during)
        elif attack.victims:
            roles = self._by_victim(attack, near, during)
        else:
            roles = during * _ATTACK
        return frames["number"][roles > 0], roles[roles > 0]

    def _by_victim(self, attack: Attack, near: slice, during: Flags) -> Any:
        frames = self._frames[near]
        to_victim, from_victim = (_is_of(frames, end, attack.victims) for end in ("dst", "src"))
        involved = during & (to_victim | from_victim)
        is_new = involved & ~self._is_usual[near]
        chosen = is_new if (is_new & ~frames["is_arp"]).any() else involved
        sent = chosen & to_victim
        is_answer = from_victim & ~to_victim & _follows(frames, sent)
        return chosen * np.where(is_answer, _RESPONSE, _ATTACK)

    def _by_attacker(self, attack: Attack, near: slice, during: Flags) -> Any:
        frames = self._frames[near]
        macs = self._own_macs(attack.attackers) or self._impostors(attack, near, during)
        times, is_resident = frames["time_us"], self._is_resident[near]
        from_mac = np.isin(frames["src_mac"], macs)
        # Its other addresses: IPv6 beside IPv4, or any if it is listed by its MAC.
        is_alias = np.isin(frames["src_mac"], attack.attackers.macs) | ~_is_ipv4(frames)
        own = _is_in(frames, "src", attack.attackers) | from_mac & is_resident & is_alias
        forged = ~own & (from_mac & ~is_resident | self._is_disguised(attack, near, bool(macs)))
        is_work = self._is_work(attack, near, during & own, during & forged)
        sent = during & (forged | own & ~is_work)

        received = ~from_mac & np.isin(frames["dst_mac"], macs)
        came_us = earliest(frames["content"], frames["content"][received], times[received])
        relayed = sent & forged & (came_us <= times) & (times - came_us < _LONGEST_HOLD_US)
        acts = sent & ~relayed

        answers = _follows(frames, acts)
        if attack.label == "mitm":  # On the victims' own connections, they only go on as ever.
            opened = frames["way"][acts & (own | (frames["flags"] & (SYN | ACK) == SYN))]
            answers &= frames["is_arp"] | among(frames["way_back"], opened)
        else:
            invented = frames["src"][acts & forged & self._has_one_mac[near] & ~is_resident]
            answers |= during & among(frames["dst"], invented)
        to_own = _is_in(frames, "dst", attack.attackers) | among(frames["dst"], frames["src"][own])
        answers = ~own & ~forged & (answers | during & to_own & ~is_work)
        return np.select([acts, relayed, answers], [_ATTACK, _RELAYED, _RESPONSE], 0)

    def _is_disguised(self, attack: Attack, near: slice, has_mac: bool) -> Flags:
        """The attack's frames that bear neither the attacker's IP address nor its MAC."""
        frames = self._frames[near]
        to_victim, from_victim = (_is_of(frames, end, attack.victims) for end in ("dst", "src"))
        if attack.label == "replay":
            return np.asarray(
                self._is_repeat[near] & (to_victim | from_victim | (not attack.victims))
            )
        if attack.label == "dos" and not has_mac:
            is_mute = ~among(frames["src"], frames["src"][frames["flags"] & ACK > 0])
            is_flood = self._is_stranger[near] & is_mute & to_victim & ~from_victim
            return np.asarray(is_flood & ~frames["is_arp"])
        return np.zeros(len(frames), bool)

    def _is_work(self, attack: Attack, near: slice, own: Flags, forged: Flags) -> Flags:
        """A host that was taken over goes on with its work, unless that work is all there is."""
        frames, first_us = self._frames[near], self._first_ordinary_us[near]
        with_victim = _is_of(frames, "src", attack.victims) | _is_of(frames, "dst", attack.victims)
        outlasts = (first_us < attack.start_us) & (self._last_ordinary_us[near] > attack.end_us)
        is_work: Flags = outlasts | (first_us < attack.start_us - _ESTABLISHED_US)
        own = own & ~frames["is_arp"]
        if attack.victims:  # A scan reaches more hosts than anyone lists.
            is_aimed = attack.label != "probe" and (own & with_victim).any()
            is_work |= (self._is_usual_pair[near] | is_aimed) & ~with_victim
        if (forged | own & ~is_work).any():
            return is_work
        return np.asarray(is_work & ~with_victim & (own & with_victim).any())

    def _impostors(self, attack: Attack, near: slice, during: Flags) -> Sequence[int]:
        """A man in the middle need never use its own IP address, but it uses others'."""
        frames = self._frames[near]
        chosen = during & self._is_borrowed[near] & (frames["src_mac"] > 0)
        if attack.victims:
            chosen &= _is_of(frames, "src", attack.victims) | _is_of(frames, "dst", attack.victims)
        is_heard = _is_in(frames, "src", attack.attackers).any()
        return [] if is_heard else np.unique(frames["src_mac"][chosen]).tolist()

    def _find_macs(self, attackers: Hosts) -> Sequence[int]:
        """Those listed, and those that send from the listed addresses and are no router's."""
        seen = self._bindings
        listed = _is_in(seen, "src", attackers) & (seen["src_mac"] > 0)
        others = ~listed & self._residents & _is_ipv4(seen) & (seen["src_low"] != IPV4_PREFIX)
        shared = np.concatenate(
            [seen["src_mac"][others], seen["src_mac"][seen["src_mac"] == seen["dst_mac"]]]
        )
        is_direct = seen["is_arp"] | seen["is_first_hop"] & ~among(seen["src_mac"], shared)
        return [*attackers.macs, *np.unique(seen["src_mac"][listed & is_direct]).tolist()]


def _follows(frames: Any, chosen: Flags) -> Flags:
    """Whether the last frame that came the other way, in the same flow, is a chosen one."""
    places = np.arange(len(frames))
    before = pd.merge_asof(
        pd.DataFrame({"place": places, "way": frames["way_back"]}),
        pd.DataFrame({"place": places, "way": frames["way"], "chosen": chosen * 1.0}),
        on="place",
        by="way",
    )
    return np.array(before["chosen"] == 1)


def _is_ipv4(frames: Any) -> Flags:
    return np.asarray((frames["src_high"] == 0) & (frames["src_low"] >> 32 == IPV4_PREFIX >> 32))


def _is_of(frames: Any, end: str, hosts: Hosts) -> Flags:
    return np.asarray(_is_in(frames, end, hosts) | np.isin(frames[f"{end}_mac"], hosts.macs))


def _is_in(frames: Any, end: str, hosts: Hosts) -> Flags:
    """Whether the IP address of the end `src` or `dst` is one of the hosts'."""
    high, low = (frames[f"{end}_{half}"].view(np.uint64) for half in ("high", "low"))
    found = np.zeros(len(frames), bool)
    for network in hosts.networks:
        first = int(network.network_address) | IPV4_PREFIX * (network.version == 4)
        mask = ~int(network.hostmask)
        found |= (high & (mask >> 64 & _WORD) == first >> 64) & (
            low & (mask & _WORD) == first & _WORD
        )
    return found
