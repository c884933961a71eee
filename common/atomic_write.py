from common.files import check_writable, is_same_file, write_atomically

__all__ = ["check_writable", "is_same_file", "write_atomically"]
