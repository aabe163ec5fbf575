import Builds.Draft
import Builds.Sorries
import Builds.Survey
import Core.Parts
/-! The operations that let a change reach the modules above it without waiting for Lake. -/

namespace Worker.Builds

builtin_initialize
  addOperation "build" build
  addOperation "survey" survey
  addOperation "restsOn" restsOn
  addPlainOperation "sorries" sorries

end Worker.Builds
