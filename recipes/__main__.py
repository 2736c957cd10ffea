from recipes.command import main

raise SystemExit(main())
