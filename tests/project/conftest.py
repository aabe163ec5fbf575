from tests.project.bench import bench, gone, lake_calls, real_toolchain

__all__ = ["bench", "gone", "lake_calls", "real_toolchain"]
