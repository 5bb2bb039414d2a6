"""Scripted attacks on the devices of an emulated grid."""
