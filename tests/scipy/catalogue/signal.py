"""Filters, convolutions and spectra of `scipy.signal`."""

import numpy as np
from scipy import signal as sg

_rng = np.random.default_rng(0)
X, XS, IMAGE = _rng.normal(size=20), _rng.normal(size=(8, 2)), _rng.normal(size=(4, 5))
B, A = np.array([0.5, -0.2, 0.3, 0.1]), np.array([1.0, -0.4, 0.2])
KERNEL, ZI = _rng.normal(size=(2, 3)), _rng.normal(size=(3, 2))
SECTIONS = np.array([[0.5, 0.2, 0.1, -0.3, 0.2], [1.0, -0.4, 0.3, 0.5, 0.1]])


def sos(free):
    return np.insert(free, 3, 1.0, axis=1)


_CASES = {
    "lfilter": (sg.lfilter, B, 2 * A, X),
    "lfilter:state": (lambda b, a, x, zi: sg.lfilter(b, a, x, 0, zi), B, 2 * A, XS, ZI),
    "lfilter:short": (lambda b, a, x, zi: sg.lfilter(b, a, x, zi=zi), B, A, X[:2], ZI[:, 0]),
    "lfilter:finite": (lambda b, a, x, zi: sg.lfilter(b, a, x, 0, zi), B, A[:1], XS, ZI[:, :1]),
    "lfilter:complex": (sg.lfilter, B * 1j, A + 0.1j, X),
    "lfilter_zi": (sg.lfilter_zi, B, A),
    "lfiltic": (sg.lfiltic, B, 2 * A, X[:2], X[2:5]),
    "filtfilt": (sg.filtfilt, B, A, X),
    "sosfilt": (lambda s, x: sg.sosfilt(sos(s), x), SECTIONS, X),
    "sosfilt:state": (
        lambda s, x, zi: sg.sosfilt(sos(s), x, 0, zi),
        *(SECTIONS, XS, _rng.normal(size=(2, 2, 2))),
    ),
    "sosfiltfilt": (lambda s, x: sg.sosfiltfilt(sos(s), x), SECTIONS, X),
    "butter": (lambda w: sg.butter(2, w), 0.3),
    "butter:band": (lambda w: sg.butter(2, w, "bandpass"), np.array([0.2, 0.5])),
    "butter:sos": (lambda w: sg.sosfilt(sg.butter(3, w, output="sos"), X), 0.3),
    "cheby1": (lambda ripple, w: sg.cheby1(2, ripple, w, "high"), 1.0, 0.3),
    "iirnotch": (sg.iirnotch, 0.3, 5.0),
    "firwin": (lambda w: sg.firwin(7, w), 0.3),
    "freqz": (lambda b, a: sg.freqz(b, a, 8)[1], B, A),
    "decimate": (lambda x: sg.decimate(x, 2, 2), X),
    "deconvolve": (sg.deconvolve, X[:6], A),
    "convolve": (lambda x, w: sg.convolve(x, w, "same"), IMAGE, KERNEL),
    "correlate": (lambda x, w: sg.correlate(x, w, "valid"), X, B),
    "fftconvolve": (lambda x, w: sg.fftconvolve(x, w, "same"), IMAGE, KERNEL),
    "oaconvolve": (sg.oaconvolve, _rng.normal(size=60), B),
    **{
        f"{f.__name__}:{mode}": (
            lambda x, w, fill, f=f, mode=mode, edge=edge: f(x, w, mode, edge, fill),
            *(IMAGE, KERNEL, 0.5),
        )
        for f in (sg.convolve2d, sg.correlate2d)
        for mode, edge in [("full", "wrap"), ("same", "fill"), ("valid", "symm")]
    },
    "upfirdn": (lambda h, x: sg.upfirdn(h, x, 3, 2, axis=0), B, XS),
    "resample_poly": (lambda x: sg.resample_poly(x, 2, 3, padtype="line"), X),
    "resample": (lambda x: sg.resample(x, 7), X),
    "savgol_filter": (lambda x: sg.savgol_filter(x, 5, 2, deriv=1, mode="mirror"), X),
    "medfilt": (sg.medfilt, X),
    "medfilt2d": (sg.medfilt2d, IMAGE),
    "wiener": (sg.wiener, X),
    "hilbert": (sg.hilbert, X),
    "welch": (lambda x: sg.welch(x, nperseg=8)[1], X),
    "periodogram": (lambda x: sg.periodogram(x)[1], X),
    "csd": (lambda x, y: sg.csd(x, y, nperseg=8)[1], X, X[::-1] ** 2),
    "coherence": (lambda x: sg.coherence(x, X**2, nperseg=8)[1], X),
    "spectrogram": (lambda x: sg.spectrogram(x, nperseg=8)[2], X),
    "stft": (lambda x: sg.stft(x, nperseg=8)[2], X),
    "istft": (lambda z: sg.istft(z)[1], IMAGE.T + 0.5j),
    "ShortTimeFFT": (lambda x: sg.ShortTimeFFT(np.hanning(8), 4, 1.0).stft(x), X),
    "find_peaks": (lambda x: sg.find_peaks(x, -1, distance=3, prominence=0.1)[1], X),
    "czt": (sg.czt, X[:6]),
}
CASES = {f"signal.{name}": case for name, case in _CASES.items()}
