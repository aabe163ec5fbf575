import Core.Compat
/-! `bv_decide?` saves a certificate beside the source file, where the sandbox lets nothing be
written. It is given a temporary folder instead, from which the server takes the file. -/
open Lean Elab Tactic

namespace Worker

def inCertificateFolder (tactic : Tactic) : Tactic := fun stx => do
  let some temporary ← IO.getEnv "TMPDIR" | tactic stx
  let folder := System.FilePath.mk temporary / "certificates"
  IO.FS.createDirAll folder
  let file := folder / (System.FilePath.mk (← getFileName)).fileName.getD "input"
  withTheReader Core.Context ({ · with fileName := file.toString }) (tactic stx)

def registerCertificates : IO Unit :=
  wrapBuiltin tacticElabAttribute `Lean.Parser.Tactic.bvTrace inCertificateFolder

end Worker
