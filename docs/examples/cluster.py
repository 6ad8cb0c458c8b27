"""Extract a corpus on a Dask cluster. Give `Client` a scheduler's address to leave this machine."""

from pathlib import Path

from distributed import Client

import robustfeat as rf

if __name__ == "__main__":
    paths = Path(__file__).parent.glob("*.wav")
    pipeline = rf.presets.kaldi_fbank(16000, n_bands=80)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        print(pipeline.map_to_folder(paths, "fbank", executor=client.get_executor(), workers=2))
