"""The radio medium, which carries every 802.11 frame of a run.

`mac80211_hwsim` hands each frame to one process, and takes back who receives it and after how many
tries. `space` knows where the radios are and how loud, `access` shares the air among them, `medium`
joins the two to frames, and `process` is the only part that does any input or output.
"""
