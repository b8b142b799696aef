"""Embeds a JVM until stdin ends. Arguments: the JVM's library, "owns-quit" or not, and the JVM's options."""

import ctypes
import os
import signal
import sys


class Option(ctypes.Structure):
    _fields_ = [("text", ctypes.c_char_p), ("extra", ctypes.c_void_p)]


class Arguments(ctypes.Structure):
    _fields_ = [
        ("version", ctypes.c_int),
        ("count", ctypes.c_int),
        ("options", ctypes.POINTER(Option)),
        ("ignores_unknown", ctypes.c_bool),
    ]


JNI_VERSION_1_8 = 0x10008

library, way, *texts = sys.argv[1:]
options = (Option * len(texts))(*(Option(text.encode()) for text in texts))
arguments = Arguments(JNI_VERSION_1_8, len(texts), options, False)
vm, env = ctypes.c_void_p(), ctypes.c_void_p()
assert ctypes.CDLL(library).JNI_CreateJavaVM(*map(ctypes.byref, (vm, env, arguments))) == 0
if way == "owns-quit":
    signal.signal(signal.SIGQUIT, lambda *_: os._exit(9))
print("ready", flush=True)
sys.stdin.read()
