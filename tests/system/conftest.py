from tests.project.bench import bench, gone, real_toolchain

__all__ = ["bench", "gone", "real_toolchain"]
