from tests.project.bench import bench, real_toolchain

__all__ = ["bench", "real_toolchain"]
