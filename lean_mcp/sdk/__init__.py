"""The Python API. Import its names from `lean_mcp`."""

from lean_mcp.api.compile import Report as Report
from lean_mcp.api.context import DeclarationContext as DeclarationContext
from lean_mcp.api.edit_files import Edit as Edit
from lean_mcp.api.edit_files import Edited as Edited
from lean_mcp.api.fixes.fixing import Fixed as Fixed
from lean_mcp.api.fixes.fixing import FixedProject as FixedProject
from lean_mcp.api.lookup import Described as Described
from lean_mcp.api.project_status import ProjectReport as ProjectReport
from lean_mcp.api.refactoring.refactor import Refactored as Refactored
from lean_mcp.api.try_tactics import Attempt as Attempt
from lean_mcp.errors import LeanMcpError as LeanMcpError
from lean_mcp.problems.audit.findings import Audit as Audit
from lean_mcp.problems.folder.folder_opening import OpenedFolder as OpenedFolder
from lean_mcp.problems.folder.folder_verdict import FolderVerdict as FolderVerdict
from lean_mcp.problems.rows import Result as Result
from lean_mcp.sdk.asynchronous import AsyncLean as AsyncLean
from lean_mcp.sdk.blocking import Lean as Lean
from lean_mcp.sdk.reward import Reward as Reward
from lean_mcp.sdk.reward import RewardFault as RewardFault
from lean_mcp.sdk.reward import compute_score as compute_score
from lean_mcp.sets import BadRow as BadRow
from lean_mcp.sets import Task as Task
from lean_mcp.sets.attempts import extract_code as extract_code
